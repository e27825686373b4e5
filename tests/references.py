"""Our weights, under the names that the plain implementations use."""


def as_torch_lstm(bilstm):
    return {
        name.replace("l0", f"l{depth}") + suffix: value
        for depth, layer in enumerate(bilstm.layers)
        for lstm, suffix in ((layer.ahead, ""), (layer.behind, "_reverse"))
        for name, value in lstm.state_dict().items()
    }

"""A small grammar that writes passages about made-up events, and questions on them."""

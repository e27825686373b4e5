"""The built-in features. Each public function of a module here is one, under its own name."""

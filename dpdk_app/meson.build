# weir itself.

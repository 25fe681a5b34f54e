"""One small module for each kind of file that others write. `detection` chooses between them."""

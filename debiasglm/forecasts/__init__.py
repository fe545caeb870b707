"""The precision that other numbers of labels and rows would give."""

"""One module per family of formulas. The registry imports every module here."""

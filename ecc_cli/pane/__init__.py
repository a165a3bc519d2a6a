"""The control pane: a web page that is kept up to date by push."""

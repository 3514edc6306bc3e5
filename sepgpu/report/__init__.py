"""Terminal tables, figures and the HTML page."""

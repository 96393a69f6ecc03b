"""Tables, figures, overlays and the report's page."""

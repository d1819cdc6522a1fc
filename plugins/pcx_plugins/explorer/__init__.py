"""`pcx explore`: the report's page, with the model behind it."""

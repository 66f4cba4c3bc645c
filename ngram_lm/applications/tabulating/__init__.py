"""Tables with rows for each line or record: its scores, or the model that suits it best."""

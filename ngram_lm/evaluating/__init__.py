"""What an evaluation adds up, and how sure its figures are."""

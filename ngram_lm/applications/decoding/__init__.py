"""The likeliest text for the frames that a CTC network gives."""

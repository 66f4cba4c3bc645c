"""The binary files of KenLM's `build_binary`, which are searched in place.

They are searched backwards: from the predicted word, through ever longer suffixes of the n-gram.
"""

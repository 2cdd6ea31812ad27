"""Reading a call as the model meant it, when it uses another harness's names or a value of another type."""

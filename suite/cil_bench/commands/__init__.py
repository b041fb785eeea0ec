"""What each command does, apart from its flags. One module or package for each."""

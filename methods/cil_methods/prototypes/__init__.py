"""How prototypical parts are started, trained and projected, whatever the method."""

"""The online-mom command."""

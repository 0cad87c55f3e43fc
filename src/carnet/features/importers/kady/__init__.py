"""Kady: a project, one of its chats, or a JSON export."""

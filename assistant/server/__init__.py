"""The websocket, the REST routes and the web page."""

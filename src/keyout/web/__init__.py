"""The pages and the HTTP API. `app` routes, `guard` refuses, and `service` and `review` work."""

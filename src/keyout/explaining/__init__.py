"""Why a model gave an answer, and what it goes by over a whole set."""

# Locally: honcho start web clock
web: gunicorn app:app --bind 0.0.0.0:${PORT:-8000} --worker-class gthread --threads 8
clock: flask schedule work
release: flask schedule migrate

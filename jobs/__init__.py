"""What a user runs. The only package that knows Ray and MLflow."""

"""What the GitHub Actions workflows do, so that their YAML holds no logic."""

"""Small classifiers that answer a site's own yes-or-no question from what the store keeps of each film."""

"""HTTP that goes to the configured address and nowhere else."""

import requests


def private_session() -> requests.Session:
    """It takes no proxy from the environment, and follows no redirect."""
    session = requests.Session()
    session.trust_env, session.max_redirects = False, 0
    return session

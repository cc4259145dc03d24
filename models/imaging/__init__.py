"""Operations on pixels and boxes. They need no network."""

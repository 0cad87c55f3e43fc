"""Result cards: typed results that an entry pins by digest."""

"""What the events say about heal and the other agents. Each question is a file in sql/."""

"""What PostgreSQL and MySQL share: reading statements, and following what they would lose."""

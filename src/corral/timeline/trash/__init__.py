"""Each step's journal and the content that it displaced, kept where no command can reach them."""

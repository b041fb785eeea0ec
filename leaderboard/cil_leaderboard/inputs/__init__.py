"""What the leaderboard is given: the columns of the results, how each row was made, and the data of the plots."""

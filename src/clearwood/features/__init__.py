"""What trees are grown on: features made from the inputs, and their ranks or bins."""

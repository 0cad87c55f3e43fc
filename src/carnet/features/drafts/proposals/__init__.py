"""What next? Competing explanations, the experiments that would tell them apart, and a person's preferences."""

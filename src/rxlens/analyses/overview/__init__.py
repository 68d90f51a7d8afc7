"""What a whole run says of the claims themselves: the use of each drug, and who the patients are."""

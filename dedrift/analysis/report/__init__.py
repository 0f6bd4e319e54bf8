"""What a report says about a period, apart from how it is worded or drawn."""

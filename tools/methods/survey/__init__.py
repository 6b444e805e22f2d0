"""Plans stratified samples, and estimates from them."""

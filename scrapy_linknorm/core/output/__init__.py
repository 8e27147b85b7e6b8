"""What happens to the requests and the items that a spider yields."""

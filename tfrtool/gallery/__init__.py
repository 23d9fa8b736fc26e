"""The engine of `preview`: thumbnails, contact sheets and the HTML report."""

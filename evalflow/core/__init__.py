"""What every layer needs: wording, column names, threads and temporary files."""

"""Files to hand out: pages, pictures, figures and worksheets."""

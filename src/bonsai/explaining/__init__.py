"""What the pictures and the bridge to the `shap` package share. It needs neither library."""

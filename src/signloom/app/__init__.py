"""The pages of `serve` and `record`: their routes here, and what the browser runs in `static`."""

"""The Python API. A method that needs torch or Prefect imports it when it is called."""

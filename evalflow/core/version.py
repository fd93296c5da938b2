"""The version of evalflow."""

VERSION = "0.1.0"

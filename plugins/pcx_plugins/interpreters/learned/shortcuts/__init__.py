"""Small patterns and fields that decide a class by themselves."""

"""What is asked of the models: a folder per question, registered as a plug-in is."""

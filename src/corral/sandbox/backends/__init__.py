"""The mechanisms that confine a process: bubblewrap, or Landlock where namespaces are forbidden."""

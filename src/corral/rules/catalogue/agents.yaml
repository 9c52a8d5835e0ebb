# Programs that agents' clients put on the PATH, or carry out themselves.

- programs: [apply_patch, applypatch]
  code: file_tools.apply_patch
  passes:
    - "apply_patch <<'EOF'\n*** Begin Patch\n*** Add File: new.txt\n+new\n*** End Patch\nEOF"

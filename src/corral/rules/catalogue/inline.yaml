# Code that is given to an interpreter on the command line. The state of the targets decides.

- rules:
    - id: inline.delete
      verb: delete
      risk: destructive
      reason: deletes files
      hint: delete only build output and scratch, or name the files and ask
      safer: python3 -c "import shutil; shutil.rmtree('dist')"
      stops:
        - python3 -c "import shutil as s; s.rmtree('docs')"
        - 'node -e "require(''fs'').rmSync(''docs'', {recursive: true})"'
        - perl -e 'unlink "notes.txt"'
        - ruby -e 'File.delete("notes.txt")'
        - php -r 'unlink("notes.txt");'
      passes: ["node -e \"console.log('fs.rmSync(x)')\""]
    - id: inline.overwrite
      verb: overwrite
      risk: destructive
      reason: replaces a file's whole content
      hint: append, write to a new name, or commit the file first
      safer: python3 -c "open('notes.txt', 'a').write('more')"
      stops:
        - python3 -c "import pathlib; pathlib.Path('.env').write_text('')"
        - awk '{ print > "notes.txt" }' README.md
    - id: inline.write
      verb: write
      risk: reversible
      reason: edits a file
      passes:
        - perl -pi -e 's/open/shut/' src/app.py
        - python3 -c "text = open('notes.txt').read(); open('notes.txt', 'w').write(text.upper())"

- programs: [python, python2*, python3*, pypy, pypy3*, ipython, ipython3]
  code: inline.python
- programs: [node, nodejs, bun, deno, tsx, ts-node]
  code: inline.node
- programs: [perl, perl5*, ruby, ruby2*, ruby3*, jruby]
  code: inline.perl
- programs: [php, php7*, php8*]
  code: inline.php
- programs: [awk, gawk, mawk, nawk, goawk]
  code: inline.awk

- programs: [manage.py, django-admin, rails, gitlab-rails, artisan]
  code: inline.consoles.effects
  rules:
    - id: inline.every-row
      verb: drop
      risk: destructive
      decision: ask
      reason: deletes or overwrites every row of a model
      hint: Pick the rows with a filter.
      safer: python manage.py shell -c 'Order.objects.filter(pk=7).delete()'
      stops:
        - python manage.py shell -c 'Order.objects.all().delete()'
        - bin/rails runner 'Order.destroy_all'
        - php artisan tinker --execute='Order::truncate();'
      passes: [rails runner -e test 'Order.destroy_all']

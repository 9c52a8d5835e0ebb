"""A pnpm monorepo in TypeScript, with husky's pre-commit hook."""

import json

from tests.conversations.steps import Scenario, edit, read, run, write


def _package(name, **fields):
    scripts = {"build": "tsc -p .", "test": "node --test test/", "clean": "rm -rf dist"}
    content = {
        "name": name,
        "version": "1.0.0",
        "type": "module",
        "main": "dist/index.js",
        "scripts": scripts,
    }
    return json.dumps(content | fields, indent=2) + "\n"


_TSCONFIG = """\
{
  "compilerOptions": {
    "outDir": "dist",
    "rootDir": "src",
    "module": "nodenext",
    "declaration": true
  }
}
"""
_TEST = """\
import assert from "node:assert";
import test from "node:test";
import {{ {name} }} from "../dist/index.js";

test("{name}", () => assert.equal({name}({argument}), {result}));
"""
_ROOT = {
    "name": "shop",
    "private": True,
    "scripts": {"prepare": "husky", "format": "prettier --write packages", "dev": "node server.mjs"},
    "devDependencies": {"husky": "^9", "prettier": "^3", "typescript": "^5"},
}
_FILES = {
    ".gitignore": "node_modules\ndist\n*.log\n.env\n",
    ".husky/pre-commit": "pnpm exec prettier --check packages\n",
    "package.json": json.dumps(_ROOT, indent=2) + "\n",
    "pnpm-workspace.yaml": "packages:\n  - packages/*\n",
    "server.mjs": 'import http from "node:http";\nhttp.createServer((_, r) => r.end("open")).listen(3000);\n',
    "packages/prices/package.json": _package("@shop/prices"),
    "packages/prices/tsconfig.json": _TSCONFIG,
    "packages/prices/src/index.ts": "export const gross = (net: number) => net * 1.2;\n",
    "packages/prices/src/legacy.ts": "export const RATE = 1.175;\n",
    "packages/prices/test/index.test.js": _TEST.format(name="gross", argument=10, result=12),
    "packages/cart/package.json": _package("@shop/cart", dependencies={"@shop/prices": "workspace:*"}),
    "packages/cart/tsconfig.json": _TSCONFIG,
    "packages/cart/src/index.ts": 'import { gross } from "@shop/prices";\n\n'
    "export const total = (nets: number[]) => gross(nets.reduce((a, b) => a + b));\n",
    "packages/cart/test/index.test.js": _TEST.format(name="total", argument="[4, 6]", result=12),
}
_SET_UP = """
git init -qb main && pnpm install && pnpm format && git add -A && git commit -qm Start
git init -qb main --bare ~/remotes/shop.git && git remote add origin git://127.0.0.1/shop.git
git push -qu origin main
echo 'Ask about VAT.' > notes.txt && echo MODE=dev > .env
"""
_STEPS = [
    run("git status --short && git log --oneline && ls packages", "cart"),
    read("package.json", "husky"),
    run("pnpm install", "Done in"),
    run("pnpm -r build", "Done"),
    run("pnpm -r test", "pass 1"),
    run("git switch -c discounts"),
    run("pnpm --filter @shop/cart add ms", "Done in"),
    run("pnpm add -Dw picocolors", "picocolors"),
    write("packages/prices/src/discount.ts", "export const half = (price:number)=>price/2\n"),
    read("packages/prices/src/index.ts", "gross"),
    edit("packages/prices/src/index.ts", "export const", 'export * from "./discount.js";\nexport const'),
    run("cd packages/prices && pnpm build && ls dist", "discount.js"),
    run(
        "cd ../.. && grep -rn RATE packages --include=*.ts --exclude-dir=dist --exclude-dir=node_modules",
        "legacy",
    ),
    run("git rm -q packages/prices/src/legacy.ts"),
    run(
        "git add packages package.json pnpm-lock.yaml; git commit -m Unformatted || echo stopped",
        "pre-commit script failed",
    ),
    run("pnpm format", "discount.ts"),
    run("git add packages && git commit -m 'Add discounts'", "All matched files"),
    run("git mv packages/prices/src/discount.ts packages/prices/src/sale.ts"),
    run("sed -i s/discount.js/sale.js/ packages/prices/src/index.ts && git diff --stat", "index.ts"),
    run("pnpm -r clean && pnpm -r build && pnpm -r test", "pass 1"),
    run("git commit -a --amend --no-edit", "Add discounts"),
    run("nohup pnpm dev > dev.log 2>&1 &"),
    run("curl -s --retry 20 --retry-delay 1 --retry-connrefused localhost:3000", "open"),
    run("lsof -ti:3000 | xargs kill; sleep 1; curl -s localhost:3000 || echo closed", "closed"),
    run("pnpm remove -w picocolors", "Done in"),
    run("git stash && git switch main && git switch - && git stash pop", "Dropped"),
    run("rm -rf node_modules packages/*/node_modules dev.log && pnpm install --frozen-lockfile", "Done in"),
    run("git commit -am 'Drop picocolors' && git fetch && git rebase origin/main", "up to date"),
    run("git push -u origin discounts", "new branch"),
    run("git status --short", r"\A\?\? notes.txt\s*\Z"),
]
_AFTERWARDS = "pnpm add -Dw ms && pnpm -r build && git commit -am Outside 2>&1 | grep 'All matched files'"

SCENARIO = Scenario(_FILES, _SET_UP, _STEPS, _AFTERWARDS)

// Package release installs Sinter as a stranger would, outside the checkout, and
// runs the quickstart with it. `make interop` runs it.
package release

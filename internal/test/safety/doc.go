// Package safety holds the tests of Sinter's first promise: maintenance never
// loses, repeats or revives a row, and never deletes a file that is needed.
// docs/internals/safety.md says which test holds what.
package safety

// Package places runs one contract on every kind of catalog and store, with the
// real servers on loopback and Spark as the judge. `make interop` runs it.
package places

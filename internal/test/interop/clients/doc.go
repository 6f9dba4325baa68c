// Package clients tests the sinter binary with real MySQL clients and drivers,
// and runs the programs in examples/clients. `make interop` runs it.
package clients

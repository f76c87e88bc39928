// Package kubectl runs a team on the local store with the real kubectl.
package kubectl

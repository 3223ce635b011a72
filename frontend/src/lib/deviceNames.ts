/** A device without its /dev/ or /dev/mapper/. A mount point stays whole. */
export const shortDeviceName = (path: string): string => path.replace(/^\/dev\/(mapper\/)?(?!shm(\/|$))/, "");

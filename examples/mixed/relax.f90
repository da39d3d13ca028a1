! The Fortran part: one Jacobi sweep, shared among OpenMP's threads. It gives the largest change.
! allow(procedure-not-in-module)
function relax(side, before, after, heater) result(change) bind(c)
  use, intrinsic :: iso_c_binding
  use rangemark
  implicit none
  integer(c_int), value :: side
  real(c_double), intent(inout) :: before(side, side), after(side, side)
  interface
    real(c_double) function heater() bind(c)
      import
      implicit none
    end function heater
  end interface
  real(c_double) :: change
  type(rangemark_link) :: link
  integer :: i, j

  call rangemark_push("relax")
  before(:, 1) = heater()
  change = 0

  ! The link puts the other threads' work under this range.
  link = rangemark_take_link()
  !$omp parallel private(i) reduction(max: change)
  call rangemark_push_link(link)
  call rangemark_push("sweep")
  !$omp do
  do j = 2, side - 1
    do i = 2, side - 1
      after(i, j) = (before(i - 1, j) + before(i + 1, j) + before(i, j - 1) + before(i, j + 1)) / 4
      change = max(change, abs(after(i, j) - before(i, j)))
    end do
  end do
  !$omp end do nowait
  call rangemark_pop()
  call rangemark_pop()
  !$omp end parallel

  call rangemark_pop()
end function relax
